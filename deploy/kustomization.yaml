# kubectl apply -k deploy. It expects three secrets: cubinet-tls (tls.crt, tls.key, ca.crt),
# cubinet-access (access.toml, bucket.key) and cubinet-bucket (CUBINET_BUCKET, AWS_REGION, and keys
# unless the nodes have a role).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cubinet
resources: [kubernetes/nodes.yaml, kubernetes/nginx.yaml]
# Build deploy/Dockerfile, push it, and name it here. No registry has it for you, and this name is
# one that nobody else can fill.
images:
  - { name: cubinet, newName: your-registry.invalid/cubinet, newTag: latest }
configMapGenerator:
  - name: cubinetd
    files: [cubinetd.toml]
  - name: nginx
    files: [nginx/nginx.conf, nginx/listen.conf, kubernetes/nodes.conf]
