apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, service.yaml]
images:
  # Build deploy/Dockerfile, push it, and name it here.
  - {name: scalstream, newName: scalstream, newTag: 0.1.0}
configMapGenerator:
  # Its name gets a hash, so that an edit restarts the pod.
  - {name: scalstream, files: [scalstream.toml]}
