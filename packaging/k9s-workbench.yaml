# A k9s plugin: Shift-W opens the selected object in workbench, which must be on PATH.
# Copy this file into ~/.config/k9s/plugins/, or merge it into the plugins.yaml that "k9s info" names.
# For a pprof port that is not 6060 and is not named pprof, add --port=NUMBER to args, or set WORKBENCH_PORT.
plugins:
  workbench:
    shortCut: Shift-W
    description: Workbench
    scopes: [pods, deployments, statefulsets, daemonsets, replicasets, services]
    command: workbench
    background: false
    args:
      - kubectl
      - --kubeconfig=$KUBECONFIG
      - --context=$CONTEXT
      - --namespace=$NAMESPACE
      - $RESOURCE_NAME/$NAME
  workbench-container:
    shortCut: Shift-W
    description: Workbench
    scopes: [containers]
    command: workbench
    background: false
    args:
      - kubectl
      - --kubeconfig=$KUBECONFIG
      - --context=$CONTEXT
      - --namespace=$NAMESPACE
      - --container=$NAME
      - pod/$POD
