# Needs the Secret `dagc-join` (DAGC_JOIN_TOKEN) and the ConfigMap `dagc-ca` (ca.crt).
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dagc-launcher
  namespace: dagc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dagc-launcher
  namespace: dagc-tasks
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [podtemplates]
    resourceNames: [dagc-task]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dagc-launcher
  namespace: dagc-tasks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dagc-launcher}
subjects:
  - {kind: ServiceAccount, name: dagc-launcher, namespace: dagc}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dagc-launcher
  namespace: dagc
spec:
  replicas: 1
  # A launcher takes over the Jobs that it finds when it starts.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: dagc-launcher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dagc-launcher
    spec:
      serviceAccountName: dagc-launcher
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: launcher
          image: dagc
          command: [dagc-kubernetes]
          args: ["--server=https://dagc.dagc.svc:8080", --ca=/ca/ca.crt, --queue=default, --slots=64]
          envFrom:
            - secretRef: {name: dagc-join}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: ca, mountPath: /ca, readOnly: true}
      volumes:
        - name: ca
          configMap: {name: dagc-ca}
