# The single form's pod becomes the coordinator, with the same image, config and volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes, screeners.yaml, service.yaml]
patches:
  - target: {kind: StatefulSet}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [coordinate]}
replacements:
  - source: {kind: StatefulSet, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - {select: {kind: Deployment}, fieldPaths: [spec.template.spec.containers.0.image]}
