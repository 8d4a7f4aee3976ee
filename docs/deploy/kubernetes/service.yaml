# Only for Prometheus to find the pods.
apiVersion: v1
kind: Service
metadata:
  name: locktide
  labels:
    app.kubernetes.io/name: locktide
spec:
  clusterIP: None
  # A pod that cannot reach PD is not ready, and its metrics raise the alert for that.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: locktide
  ports:
    - { name: status, port: 9479, targetPort: status }
