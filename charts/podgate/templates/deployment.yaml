apiVersion: apps/v1
kind: Deployment
metadata:
  name: podgate
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "podgate.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      {{- /* A surge pod on the host's network could find no node with its ports free. */}}
      maxSurge: {{ ternary 0 1 .Values.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
  selector:
    matchLabels: {{- include "podgate.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict "podgate.io/inject" "disabled") (include "podgate.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- /* IRSA is applied at pod creation, so a new role needs new pods. */}}
      annotations: {{- merge (dict "checksum/service-account" (toJson .Values.serviceAccount | sha256sum)) (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | quote }}
      {{- include "podgate.podSettings" . | nindent 6 }}
      # A stop takes seconds, unless a call to AWS hangs.
      terminationGracePeriodSeconds: 60
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "podgate.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: podgate
          image: {{ include "podgate.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{- include "podgate.runArgs" . | nindent 12 }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.region }}
            - name: AWS_REGION
              value: {{ quote . }}
            {{- end }}
            {{- range .Values.extraEnv }}
            - name: {{ quote .name }}
              {{- with .valueFrom }}
              valueFrom: {{- toYaml . | nindent 16 }}
              {{- else }}
              value: {{ include "podgate.text" .value | quote }}
              {{- end }}
            {{- end }}
          ports:
            - name: webhook
              containerPort: {{ .Values.webhook.port }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            - name: probes
              containerPort: {{ .Values.probes.port }}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # API servers keep calling the webhook until they see this pod leave the Service.
            preStop:
              sleep:
                seconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $mounts := .Values.extraVolumeMounts | default list }}
          {{- $volumes := .Values.extraVolumes | default list }}
          {{- with include "podgate.servingSecret" . }}
          {{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/podgate/tls" "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" .)) }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
