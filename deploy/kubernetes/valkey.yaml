# Where the replicas of gateway.yaml share cooldowns and Responses items. It keeps nothing on disk.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spliceway-valkey
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: spliceway-valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spliceway-valkey}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:9.0-alpine
          command: [valkey-server, --save, "", --maxmemory, 128mb, --maxmemory-policy, volatile-lru, --requirepass, $(VALKEY_PASSWORD)]
          env:
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: spliceway-valkey, key: password}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: spliceway-valkey
spec:
  selector: {app.kubernetes.io/name: spliceway-valkey}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
---
# Whoever can write to Valkey can steer traffic off a primary.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: spliceway-valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: spliceway-valkey}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: spliceway}
      ports:
        - port: valkey
