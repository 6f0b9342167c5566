# podgate with self-managed certificates, for those who do not use Helm:
#   kubectl apply -k config/default
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: podgate-system
resources:
  - ../manager
  - ../policy
  - ../rbac
  - ../webhook
configMapGenerator:
  # The controller's environment. Set your cluster's name here or in an overlay, and add
  # AWS_REGION unless IRSA or EKS Pod Identity supplies it.
  - name: podgate-env
    literals:
      - CLUSTER_NAME=my-cluster
images:
  - name: ghcr.io/podgate/podgate
    newTag: v0.2.0
