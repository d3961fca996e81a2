# Adds Litestream to the pod. For the split form, name ../kubernetes-split instead.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
patches:
  - path: statefulset.yaml
images:
  # Build the Dockerfile in this folder, push it, and name it here.
  - {name: scalstream-replica, newName: scalstream-replica, newTag: 0.1.0}
