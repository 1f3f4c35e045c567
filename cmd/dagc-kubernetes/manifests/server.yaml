# Needs the Secrets `dagc` (DAGC_DB, DAGC_KEY, DAGC_ADMIN_PASSWORD) and `dagc-tls`.
apiVersion: v1
kind: Service
metadata:
  name: dagc
  namespace: dagc
spec:
  selector:
    app.kubernetes.io/name: dagc-server
  ports:
    - name: https
      port: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dagc-server
  namespace: dagc
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: dagc-server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dagc-server
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: dagc
          args:
            - serve
            - /dags
            - --addr=:8080
            - --advertise=https://$(POD_IP):8080
            - --nats=embedded
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          envFrom:
            - secretRef: {name: dagc}
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 8080, path: /api/v2/monitor/health}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: dagc-tls}
        - name: tmp
          emptyDir: {}
