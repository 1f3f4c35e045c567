apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespaces.yaml, server.yaml, launcher.yaml, task.yaml]
images:
  # Your image: dagc's, with your dags in /dags.
  - name: dagc
    newName: registry.example.com/dagc
    newTag: "1"
