{{- if eq .Values.certificates.mode "cert-manager" }}
{{- $settings := .Values.certificates.certManager }}
{{- if not $settings.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podgate-selfsigned
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podgate-webhook-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: podgate webhook CA
  secretName: podgate-webhook-ca
  {{- with include "podgate.duration" $settings.caDuration }}
  duration: {{ . }}
  {{- end }}
  privateKey:
    algorithm: ECDSA
    # With the key kept, the old and the renewed CA each verify the other's certificates.
    rotationPolicy: Never
  issuerRef:
    name: podgate-selfsigned
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podgate-webhook-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
spec:
  ca:
    secretName: podgate-webhook-ca
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podgate-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
spec:
  secretName: {{ include "podgate.servingSecret" . }}
  dnsNames:
    - podgate-webhook.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  {{- with include "podgate.duration" $settings.duration }}
  duration: {{ . }}
  {{- end }}
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef: {{- $settings.issuerRef | default (dict "name" "podgate-webhook-ca") | toYaml | nindent 4 }}
{{- end }}
