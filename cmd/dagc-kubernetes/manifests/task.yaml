# Each Job is made from this template. Add volumes, tolerations or a service
# account here. Needs the ConfigMap `dagc-ca` (ca.crt) in this namespace too.
apiVersion: v1
kind: PodTemplate
metadata:
  name: dagc-task
  namespace: dagc-tasks
template:
  spec:
    restartPolicy: Never
    automountServiceAccountToken: false
    enableServiceLinks: false
    # The Pod's first process then reaps what a task leaves behind.
    shareProcessNamespace: true
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      seccompProfile: {type: RuntimeDefault}
    initContainers:
      # A task's own `image` needs to hold neither dagc nor the dags.
      - name: copy
        image: dagc
        command: [cp, -R, /usr/local/bin/dagc, /dags, /dagc/]
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: dagc, mountPath: /dagc}
    containers:
      - name: task
        image: dagc
        command: [/dagc/dagc, worker, pod, --dags, /dagc/dags, --ca, /ca/ca.crt]
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: dagc, mountPath: /dagc}
          - {name: ca, mountPath: /ca, readOnly: true}
    volumes:
      - name: dagc
        emptyDir: {}
      - name: ca
        configMap: {name: dagc-ca}
