apiVersion: apps/v1
kind: Deployment
metadata: { name: nginx }
spec:
  replicas: 2
  selector: { matchLabels: { app: cubinet-nginx } }
  template:
    metadata:
      labels: { app: cubinet-nginx }
    spec:
      terminationGracePeriodSeconds: 330
      automountServiceAccountToken: false
      securityContext:
        # Finds a node that has lost its power within a minute.
        sysctls:
          - { name: net.ipv4.tcp_keepalive_time, value: "20" }
          - { name: net.ipv4.tcp_keepalive_intvl, value: "4" }
      containers:
        - name: nginx
          image: nginx:1.28
          command: [nginx, -c, /etc/cubinet/nginx.conf, -g, daemon off;]
          resources:
            requests: { cpu: "1", memory: 512Mi }
          readinessProbe: { tcpSocket: { port: 7455 } }
          livenessProbe: { tcpSocket: { port: 7455 } }
          volumeMounts: [{ name: site, mountPath: /etc/cubinet }]
      volumes:
        - name: site
          projected:
            sources:
              - configMap: { name: nginx }
              - secret:
                  name: cubinet-tls
                  items:
                    - { key: tls.crt, path: tls/tls.crt }
                    - { key: tls.key, path: tls/tls.key }
                    - { key: ca.crt, path: tls/ca.crt }
---
apiVersion: v1
kind: Service
metadata: { name: cubinet }
spec:
  selector: { app: cubinet-nginx }
  ports: [port: 7455]
