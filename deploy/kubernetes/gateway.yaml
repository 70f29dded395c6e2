# Spliceway as a shared service. Apply valkey.yaml with it. Needs Kubernetes 1.30 or later.
apiVersion: v1
kind: ConfigMap
metadata:
  name: spliceway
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
  name: spliceway
spec:
  # No `replicas`: the autoscaler owns that number, and each apply would reset it.
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: spliceway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spliceway}
    spec:
      # The sleep below, SPLICEWAY_GRACE, and time to send the last errors and logs.
      terminationGracePeriodSeconds: 135
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: spliceway}
      containers:
        - name: spliceway
          image: spliceway:0.1.0
          ports:
            - {name: http, containerPort: 4100}
          env:
            - {name: SPLICEWAY_CONFIG, value: /etc/spliceway/spliceway.yaml}
            - {name: SPLICEWAY_API_KEYS_FILE, value: /run/secrets/clients/keys}
            - {name: SPLICEWAY_GRACE, value: "120"}
            # These keep it inside its memory limit, whatever clients and upstreams send. docs/deployment.md has the sum.
            - {name: SPLICEWAY_MAX_REQUESTS, value: "4000"}
            - {name: SPLICEWAY_MAX_BODY, value: "33554432"}
            - {name: SPLICEWAY_MAX_TOTAL_BODY, value: "134217728"}
            - {name: SPLICEWAY_MAX_TOTAL_HELD, value: "268435456"}
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: spliceway-valkey, key: password}
            - {name: SPLICEWAY_REDIS_URL, value: "redis://:$(VALKEY_PASSWORD)@spliceway-valkey:6379"}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # An idle replica exits at once on SIGTERM, which can be before every node has stopped routing to it.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1536Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/spliceway, readOnly: true}
            - {name: providers, mountPath: /run/secrets/spliceway, readOnly: true}
            - {name: clients, mountPath: /run/secrets/clients, readOnly: true}
      volumes:
        - name: config
          configMap: {name: spliceway}
        - name: providers
          secret: {secretName: spliceway-providers}
        - name: clients
          secret: {secretName: spliceway-clients}
---
apiVersion: v1
kind: Service
metadata:
  name: spliceway
spec:
  selector: {app.kubernetes.io/name: spliceway}
  ports:
    - {name: http, port: 4100, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: spliceway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: spliceway}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    # A replica is one process and cannot use more than one core. This adds another at half of that.
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 500m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spliceway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: spliceway}
