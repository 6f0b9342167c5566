{{/* Names cluster-wide objects. Namespaced ones have fixed names: a namespace holds one installation. */}}
{{- define "podgate.fullname" -}}
{{- $derived := ternary .Release.Name (printf "%s-podgate" .Release.Name) (contains "podgate" .Release.Name) -}}
{{- .Values.fullnameOverride | default $derived -}}
{{- end }}

{{- define "podgate.selectorLabels" -}}
app.kubernetes.io/name: podgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "podgate.labels" -}}
{{- $labels := include "podgate.selectorLabels" . | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" (.Chart.AppVersion | replace "+" "_" | trunc 63) -}}
{{- $_ = set $labels "app.kubernetes.io/managed-by" .Release.Service -}}
{{- $_ = set $labels "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63) -}}
{{- merge $labels (.Values.commonLabels | default dict) | toYaml -}}
{{- end }}

{{- define "podgate.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* A value as text. Numbers from a values file are floats, which would print as 1e+06. */}}
{{- define "podgate.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end -}}
{{- end }}

{{/* A duration, where a bare number is seconds. */}}
{{- define "podgate.duration" -}}
{{- $text := include "podgate.text" . -}}
{{ $text }}{{ if regexMatch "^[0-9]+$" $text }}s{{ end }}
{{- end }}

{{/* The Secret to mount as the serving certificate; empty when podgate manages its own. */}}
{{- define "podgate.servingSecret" -}}
{{- with .Values.certificates -}}
{{- if eq .mode "cert-manager" -}}
podgate-webhook-tls
{{- else if eq .mode "secret" -}}
{{ required "certificates.secret.name is required when certificates.mode is secret" .secret.name }}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Not empty when podgate registers nodes. */}}
{{- define "podgate.nodeTargets" -}}
{{- if or .Values.nodeTargets (eq .Values.managed.targetType "instance") }}true{{ end -}}
{{- end }}

{{/* What the controller's pods and the uninstall Job's have in common. */}}
{{- define "podgate.podSettings" -}}
{{- $settings := dict "securityContext" .Values.podSecurityContext -}}
{{- range list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" -}}
{{- if get $.Values . }}{{ $_ := set $settings . (get $.Values .) }}{{ end -}}
{{- end -}}
{{- toYaml $settings -}}
{{- end }}
