# A patch for app.yaml that sets the pod annotations. A namespace takes the same ones as defaults.
spec:
  template:
    metadata:
      annotations:
        # Keep serving this long after deletion.
        podgate.io/hold: 45s
        # Stay unready, rather than be released, while no target group is bound to the pod.
        podgate.io/require-backend: "true"
