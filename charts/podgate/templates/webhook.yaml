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
  - name: pod.podgate.io
    admissionReviewVersions: [v1]
    sideEffects: None
    reinvocationPolicy: IfNeeded
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    clientConfig:
      {{- /* Otherwise the field is left out, not empty, so that an upgrade keeps what was injected. */}}
      {{- with $bundle }}
      caBundle: {{ printf "%s\n" . | b64enc }}
      {{- end }}
      service:
        name: podgate-webhook
        namespace: {{ .Release.Namespace | quote }}
        path: /mutate-pod
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      {{- with (.Values.namespaceSelector).matchLabels }}
      matchLabels: {{- toYaml . | nindent 8 }}
      {{- end }}
      matchExpressions:
        - {key: podgate.io/inject, operator: Exists}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, {{ .Release.Namespace | quote }}]
        {{- with (.Values.namespaceSelector).matchExpressions }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    objectSelector:
      matchExpressions:
        - {key: podgate.io/inject, operator: NotIn, values: [disabled]}
