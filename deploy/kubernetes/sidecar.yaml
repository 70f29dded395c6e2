# Spliceway inside your app's pod, on loopback only. Needs Kubernetes 1.29 or later.
apiVersion: v1
kind: ConfigMap
metadata:
  name: my-app-spliceway
data:
  spliceway.yaml: |
    provider:
      anthropic:
        api_key: ${file:/run/secrets/spliceway/anthropic}
        models:
          claude-sonnet-5-6:
            fallback: [openai/gpt-6.2-sol]
      openai:
        api_key: ${file:/run/secrets/spliceway/openai}
    alias:
      default: anthropic/claude-sonnet-5-6
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-app
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: my-app}
  template:
    metadata:
      labels: {app.kubernetes.io/name: my-app}
    spec:
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # An init container that always restarts is a sidecar: it starts before the app and stops after it.
        - name: spliceway
          image: spliceway:0.1.0
          restartPolicy: Always
          env:
            - {name: SPLICEWAY_HOST, value: 127.0.0.1}
            - {name: SPLICEWAY_CONFIG, value: /etc/spliceway/spliceway.yaml}
            # These keep it inside its memory limit, whatever clients and upstreams send. docs/deployment.md has the sum.
            - {name: SPLICEWAY_MAX_REQUESTS, value: "1000"}
            - {name: SPLICEWAY_MAX_BODY, value: "16777216"}
            - {name: SPLICEWAY_MAX_TOTAL_BODY, value: "67108864"}
            - {name: SPLICEWAY_MAX_TOTAL_HELD, value: "134217728"}
            - {name: SPLICEWAY_MAX_KEPT_HISTORY, value: "16777216"}
          # The kubelet sends HTTP probes to the pod's address, so it cannot reach loopback that way.
          startupProbe:
            exec: {command: [spliceway, probe, --ready]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec: {command: [spliceway, probe]}
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 768Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # Mounted here alone, so the app never holds a provider's key.
          volumeMounts:
            - {name: spliceway-config, mountPath: /etc/spliceway, readOnly: true}
            - {name: spliceway-providers, mountPath: /run/secrets/spliceway, readOnly: true}
      containers:
        - name: app
          image: my-app:1.0
          env:
            - {name: OPENAI_BASE_URL, value: "http://127.0.0.1:4100/v1"}
            - {name: OPENAI_API_KEY, value: unused}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: spliceway-config
          configMap: {name: my-app-spliceway}
        - name: spliceway-providers
          secret: {secretName: spliceway-providers}
