{{- /*
The drain's rights. A rollback, or turning the drain off, would take them away at once, and leave the
pods that are being drained for ever. So Helm and Argo CD keep them, and podgate deletes them itself
when its last drain has ended. test/install keeps the other rules equal to config/rbac/role.yaml.
*/}}
{{- if include "podgate.drain" . }}
{{- $name := printf "%s-drain" (include "podgate.fullname" .) }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
  annotations: {{- toYaml $kept | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [delete, get, patch]}
  - {apiGroups: [""], resources: [nodes, persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets/status], verbs: [update]}
  {{- if .Values.companion }}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "podgate.fullname" . | quote }}]
    verbs: [list, patch, watch]
  # To give up these very rights.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ quote $name }}], verbs: [patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], resourceNames: [{{ quote $name }}], verbs: [delete, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
  annotations: {{- toYaml $kept | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .Values.serviceAccount.name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
