# podlease.yaml as a base, for an overlay that sets the image or the directories.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - podlease.yaml
