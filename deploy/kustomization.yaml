# kubectl apply -k deploy. It expects three secrets: cubinet-tls (tls.crt, tls.key, ca.crt),
# cubinet-access (access.toml, bucket.key) and cubinet-bucket (CUBINET_BUCKET and the AWS variables).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cubinet
resources: [kubernetes/nodes.yaml, kubernetes/nginx.yaml]
configMapGenerator:
  - name: cubinetd
    files: [cubinetd.toml]
  - name: nginx
    files: [nginx/nginx.conf, nginx/listen.conf, kubernetes/nodes.conf]
