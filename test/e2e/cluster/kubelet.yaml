apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/volumeplugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
authentication: {x509: {clientCAFile: /run/cluster/pki/ca.crt}}
authorization: {mode: AlwaysAllow}
