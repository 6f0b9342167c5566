{{- if .Values.ingressClass.create }}
{{- if and .Values.ingressClasses (not (has .Values.ingressClass.name .Values.ingressClasses)) }}
{{- fail "ingressClass.name is not among ingressClasses, so nothing would serve it: add it there, or set ingressClass.create=false" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ .Values.ingressClass.name | quote }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
  {{- if .Values.ingressClass.default }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
  {{- end }}
spec:
  controller: podgate.io/ingress
{{- end }}
