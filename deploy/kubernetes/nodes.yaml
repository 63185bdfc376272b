# Give this account the role that may use the bucket, by EKS Pod Identity or by an annotation.
apiVersion: v1
kind: ServiceAccount
metadata: { name: nodes }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: nodes }
spec:
  selector: { matchLabels: { app: cubinetd } }
  template:
    metadata:
      labels: { app: cubinetd }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9455" }
    spec:
      terminationGracePeriodSeconds: 330
      serviceAccountName: nodes
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 7455, fsGroup: 7455 }
      containers:
        - name: cubinetd
          image: cubinet
          args:
            - --bucket=$(CUBINET_BUCKET)
            - --bucket-key-file=bucket.key
            - --fleet-proxy=https://cubinet:7455
            - --fleet-proxy-ca=tls/ca.crt
            - --jobs=$(CORES)
          env:
            # A request, unlike a limit, cannot be read from within the pod.
            - { name: CORES, valueFrom: { resourceFieldRef: { resource: requests.cpu } } }
          envFrom: [secretRef: { name: cubinet-bucket }]
          resources:
            requests: { cpu: "8", memory: 32Gi }
            limits: { memory: 32Gi }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true }
          # Kubernetes' gRPC probe speaks no TLS. This fails while a node drains, or has no sandbox.
          readinessProbe: { httpGet: { port: 9455, path: /ready }, periodSeconds: 2, timeoutSeconds: 5 }
          startupProbe: { tcpSocket: { port: 7455 }, periodSeconds: 2, failureThreshold: 150 }
          livenessProbe: { httpGet: { port: 9455, path: /metrics }, timeoutSeconds: 20, periodSeconds: 30 }
          volumeMounts:
            - { name: site, mountPath: /etc/cubinet }
            - { name: data, mountPath: /var/lib/cubinet }
      volumes:
        - { name: data, emptyDir: { sizeLimit: 30Gi } }
        - name: site
          projected:
            sources:
              - configMap: { name: cubinetd }
              - secret: { name: cubinet-access }
              - secret:
                  name: cubinet-tls
                  items:
                    - { key: tls.crt, path: tls/tls.crt }
                    - { key: tls.key, path: tls/tls.key }
                    - { key: ca.crt, path: tls/ca.crt }
---
apiVersion: v1
kind: Service
metadata: { name: nodes }
spec:
  clusterIP: None
  selector: { app: cubinetd }
  # nodes.conf finds the pods by this name.
  ports: [{ name: grpc, port: 7455 }]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: nodes }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: nodes }
  minReplicas: 3
  maxReplicas: 64
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: 70 } }
  behavior:
    scaleDown: { stabilizationWindowSeconds: 900 }
