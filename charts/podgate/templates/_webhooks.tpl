{{/* How the API server calls a webhook. What podgate fills in is left out, not empty, so that an upgrade keeps it. */}}
{{- define "podgate.webhookClient" -}}
admissionReviewVersions: [v1]
clientConfig:
  {{- with .bundle }}
  caBundle: {{ printf "%s\n" . | b64enc }}
  {{- end }}
  service:
    name: podgate-webhook
    namespace: {{ .root.Release.Namespace | quote }}
    {{- with .path }}
    path: {{ . }}
    {{- end }}
{{- end }}

{{/* The namespaces that a webhook is called for. More expressions may follow, indented by four. */}}
{{- define "podgate.webhookNamespaces" -}}
namespaceSelector:
  {{- with (.root.Values.namespaceSelector).matchLabels }}
  matchLabels: {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    - {key: podgate.io/inject, operator: Exists}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, {{ .root.Release.Namespace | quote }}]
    {{- with (.root.Values.namespaceSelector).matchExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* What the webhooks for deletes have in common. More expressions may follow, indented by four. */}}
{{- define "podgate.deleteWebhook" -}}
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
objectSelector:
  matchExpressions:
    - {key: podgate.io/inject, operator: NotIn, values: [disabled]}
    - {key: podgate.io/draining, operator: NotIn, values: [done]}
{{- end }}

{{/* webhooks/drain/configuration.go says what each is for. Those with no path get a secret one from podgate. */}}
{{- define "podgate.drainWebhooks" -}}
{{- $stays := dict "name" "stays" "expression" "!has(oldObject.metadata.deletionTimestamp) && !(has(request.dryRun) && request.dryRun)" }}
{{- $byController := "request.userInfo.username in ['replicaset-controller', 'replication-controller', 'statefulset-controller', 'daemon-set-controller'].map(c, 'system:serviceaccount:kube-system:' + c)" -}}
- name: pods.delete.drain.podgate.io
  {{- include "podgate.webhookClient" . | nindent 2 }}
  sideEffects: NoneOnDryRun
  failurePolicy: Ignore
  timeoutSeconds: 30
  {{- include "podgate.webhookNamespaces" . | nindent 2 }}
  {{- include "podgate.deleteWebhook" . | nindent 2 }}
  matchConditions:
    - {{ toJson $stays }}
    - {name: by-another, expression: {{ printf "!(%s)" $byController | quote }}}
{{- range list "evict" "reevict" }}
- name: pods.{{ . }}.drain.podgate.io
  {{- include "podgate.webhookClient" $ | nindent 2 }}
  sideEffects: NoneOnDryRun
  failurePolicy: Ignore
  timeoutSeconds: 10
  {{- include "podgate.webhookNamespaces" $ | nindent 2 }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
{{- end }}
- name: pods.scale.drain.podgate.io
  {{- include "podgate.webhookClient" . | nindent 2 }}
  sideEffects: NoneOnDryRun
  failurePolicy: Ignore
  timeoutSeconds: 5
  {{- include "podgate.webhookNamespaces" . | nindent 2 }}
  {{- include "podgate.deleteWebhook" . | nindent 2 }}
  matchConditions:
    - {{ toJson $stays }}
    - {name: by-workload-controller, expression: {{ quote $byController }}}
- name: rollout.pause.podgate.io
  {{- include "podgate.webhookClient" (merge (dict "path" "/mutate-pod") .) | nindent 2 }}
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 3
  {{- include "podgate.webhookNamespaces" . | nindent 2 }}
      - {key: podgate.io/inject, operator: NotIn, values: [disabled]}
      - {key: podgate.io/drain, operator: NotIn, values: ["false"]}
  {{- include "podgate.deleteWebhook" . | nindent 2 }}
      - {key: podgate.io/drain, operator: NotIn, values: ["false"]}
  matchConditions:
    - {{ toJson $stays }}
    - {name: by-workload-controller, expression: {{ quote $byController }}}
    - name: gate-opened-on-health
      expression: >-
        has(oldObject.status.conditions) &&
        oldObject.status.conditions.exists(c, c.type == 'podgate.io/target-health' && has(c.reason) && c.reason == 'TargetHealthy') &&
        oldObject.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    - name: not-opted-out
      expression: >-
        !(has(oldObject.metadata.annotations) && oldObject.metadata.annotations.exists(k, k == 'podgate.io/drain' && oldObject.metadata.annotations[k] == 'false' ||
        k == 'podgate.io/hold' && oldObject.metadata.annotations[k] in ['0', '0s']))
{{- end }}
