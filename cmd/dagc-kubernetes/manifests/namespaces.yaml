# Whoever can create a Pod can read its namespace's Secrets, so the Jobs have a
# namespace apart from the database's URL and the vault's key.
apiVersion: v1
kind: Namespace
metadata:
  name: dagc
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: dagc-tasks
  labels:
    pod-security.kubernetes.io/enforce: restricted
