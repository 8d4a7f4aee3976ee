# Set the namespace and the image here, the cluster in locktide.toml, and its secret in
# deployment.yaml. Then: kubectl apply -k docs/deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# The TiKV cluster's own, since a pod can mount no secret of another.
namespace: tidb-cluster

images:
  - name: locktide
    newName: your-registry/locktide
    newTag: "1"

resources:
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml

# The generated name follows the content, so a changed setting restarts the pods.
configMapGenerator:
  - name: locktide
    files: [locktide.toml]
