apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: locktide
spec:
  maxUnavailable: 1
  # While PD is away no replica is ready, and that must not keep a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: locktide
