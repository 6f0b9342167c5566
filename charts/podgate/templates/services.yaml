{{- range $port, $number := dict "webhook" 443 "metrics" .Values.metrics.port }}
---
apiVersion: v1
kind: Service
metadata:
  name: podgate-{{ $port }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "podgate.labels" $ | nindent 4 }}
spec:
  selector: {{- include "podgate.selectorLabels" $ | nindent 4 }}
  ports:
    - name: {{ $port }}
      port: {{ $number }}
      targetPort: {{ $port }}
{{- end }}
