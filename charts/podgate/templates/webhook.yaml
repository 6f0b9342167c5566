{{- $certificates := .Values.certificates }}
{{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
{{- $bundle := $certificates.caBundle | default "" | trim }}
{{- if and $bundle (not (contains "-----BEGIN" $bundle)) }}
  {{- /* People often paste the base64 form that kubectl prints. */}}
  {{- $bundle = nospace $bundle | b64dec | trim }}
{{- end }}
{{- if contains "PRIVATE KEY" $bundle }}
  {{- fail "certificates.caBundle holds a private key: give only the CA's certificate" }}
{{- else if and $bundle (not (contains "-----BEGIN CERTIFICATE-----" $bundle)) }}
  {{- fail "certificates.caBundle is not PEM: pass the CA's certificate with --set-file certificates.caBundle=ca.crt" }}
{{- else if and $bundle (eq $certificates.mode "self-managed") }}
  {{- fail "certificates.caBundle is set, but certificates.mode is self-managed: set the mode to secret or cert-manager" }}
{{- else if and (eq $certificates.mode "secret") (not $bundle) (not $annotations) }}
  {{- fail "certificates.caBundle is required when certificates.mode is secret, unless webhook.annotations asks an injector for it" }}
{{- else if and (eq $certificates.mode "cert-manager") (not $bundle) }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/podgate-webhook" .Release.Namespace) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "podgate.fullname" . }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- $hook := dict "root" . "bundle" $bundle }}
  - name: pod.podgate.io
    {{- include "podgate.webhookClient" (merge (dict "path" "/mutate-pod") $hook) | nindent 4 }}
    sideEffects: None
    reinvocationPolicy: IfNeeded
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    {{- include "podgate.webhookNamespaces" $hook | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: podgate.io/inject, operator: NotIn, values: [disabled]}
  {{- if include "podgate.drain" . }}
  {{- include "podgate.drainWebhooks" $hook | nindent 2 }}
  {{- end }}
