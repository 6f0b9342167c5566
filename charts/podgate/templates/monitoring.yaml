{{- $labels := include "podgate.labels" . | fromYaml }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: podgate
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) (.labels | default dict) $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "podgate.selectorLabels" $ | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with include "podgate.duration" .interval }}
      interval: {{ quote . }}
      {{- end }}
{{- end }}
{{- end }}
{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- /* Each installation alerts on its own series only. */}}
{{- $job := `job="podgate-metrics"` }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: podgate
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) (.labels | default dict) $labels | toYaml | nindent 4 }}
spec: {{- $.Files.Get "files/alerts.yaml" | replace $job (printf "%s,namespace=%q" $job $.Release.Namespace) | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: podgate-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) (.labels | default dict) $labels | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  podgate.json: | {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
