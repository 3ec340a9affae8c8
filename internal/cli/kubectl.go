package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/probes/discovery"
)

// defaultPprofPort is the port in the documentation of net/http/pprof.
const defaultPprofPort = "6060"

// pprofPortNames are the names that manifests give to the pprof port, in order of preference.
var pprofPortNames = []string{"pprof", "http-pprof", "profiling"}

// kubectlFlags are kubectl's flags for selecting an object, and the pprof port.
type kubectlFlags struct {
	namespace, context, kubeconfig, container, selector, port string
}

func newKubectlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubectl POD | TYPE/NAME",
		Short: "Watch a pod or a workload, named as for kubectl",
		Long: `Watch the pods of a Kubernetes object. TYPE is pod, deploy, sts, ds, rs or svc.
With the kubectl-workbench script on PATH, this command is also 'kubectl workbench'.

The pprof port is the one that the object names pprof, http-pprof or profiling, or else 6060.`,
		Example: `  workbench kubectl deploy/checkout -n shop
  kubectl workbench checkout-0 --context prod --port 8081
  kubectl workbench check -l app=checkout -o report.html`,
		Args: cobra.ArbitraryArgs,
	}
	configureAttach(cmd)
	f := &kubectlFlags{}
	flags := cmd.PersistentFlags()
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the `name` of the namespace (default: the context's)")
	flags.StringVar(&f.context, "context", "", "the `name` of the kubeconfig context (default: the current one)")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as for kubectl)")
	flags.StringVarP(&f.container, "container", "c", "", "the `name` of the container whose limits apply")
	flags.StringVarP(&f.selector, "selector", "l", "", "select pods by these `labels`, as in app=checkout")
	flags.StringVar(&f.port, "port", "", "the number or name of the pprof `port`, with any path prefix")

	check, record := newCheckCommand(), newRecordCommand()
	check.Use, check.Short = "check POD | TYPE/NAME", "Observe the pods, and print the findings and the checklist"
	check.Long, check.Example = "", "  workbench kubectl check deploy/checkout -n shop --for 1m"
	record.Use = "record POD | TYPE/NAME -o FILE"
	record.Example = "  workbench kubectl record deploy/checkout -n shop -o incident.tar.gz"
	cmd.AddCommand(check, record)
	for _, command := range []*cobra.Command{cmd, check, record} {
		runWithTargets := command.RunE
		command.RunE = func(cmd *cobra.Command, args []string) error {
			target, err := f.resolveTarget(cmd, args)
			if err != nil {
				return err
			}
			return runWithTargets(cmd, []string{target})
		}
	}
	return cmd
}

// resolveTarget returns the k8s:// target of the object that args and the flags select.
func (f *kubectlFlags) resolveTarget(cmd *cobra.Command, args []string) (string, error) {
	resource, err := f.parseResource(args)
	if err != nil {
		return "", newUsageError(cmd, err)
	}
	if f.kubeconfig != "" {
		// Every kubectl that workbench starts inherits it.
		if err := os.Setenv("KUBECONFIG", f.kubeconfig); err != nil {
			return "", fmt.Errorf("--kubeconfig %q: %w", f.kubeconfig, err)
		}
	}
	target := f.formatTarget(resource, cmp.Or(f.port, defaultPprofPort))
	if _, err := discovery.ParseTargetName(target); err != nil {
		return "", newUsageError(cmd, err)
	}
	if f.port == "" {
		target = f.formatTarget(resource, f.fetchPprofPort(cmd, resource))
	}
	return target, nil
}

// parseResource returns TYPE/NAME or a label selector.
func (f *kubectlFlags) parseResource(args []string) (string, error) {
	resource := strings.Join(args, "/")
	switch {
	case strings.ContainsAny(f.namespace, "/:?"):
		return "", fmt.Errorf("--namespace %q is not a valid name", f.namespace)
	case f.selector != "" && len(args) > 0:
		return "", fmt.Errorf("specify either --selector or an object, got %q and %q", f.selector, resource)
	case f.selector != "" && (!strings.ContainsAny(f.selector, "=!(") || strings.ContainsAny(f.selector, ":?")):
		return "", fmt.Errorf("--selector must compare a label, as in app=checkout, got %q", f.selector)
	case f.selector != "":
		return f.selector, nil
	case len(args) == 0:
		return "", errors.New("missing argument: specify a pod, or an object such as deploy/checkout")
	case strings.Count(resource, "/") > 1 || strings.ContainsAny(resource, ":?=!("):
		return "", fmt.Errorf("expected one POD or TYPE/NAME, got %q; a port goes in --port", strings.Join(args, " "))
	case !strings.Contains(resource, "/"):
		return "pod/" + resource, nil
	}
	return resource, nil
}

func (f *kubectlFlags) formatTarget(resource, port string) string {
	options := url.Values{}
	for name, value := range map[string]string{"context": f.context, "container": f.container} {
		if value != "" {
			options.Set(name, value)
		}
	}
	return strings.TrimSuffix("k8s://"+f.namespace+"/"+resource+":"+port+"?"+options.Encode(), "?")
}

// fetchPprofPort returns the name of the pprof port that resource declares, or else defaultPprofPort.
func (f *kubectlFlags) fetchPprofPort(cmd *cobra.Command, resource string) string {
	args := []string{"get", "--namespace=" + f.namespace, "--context=" + f.context, "--request-timeout=10s",
		"--output=jsonpath={..ports[*].name}"}
	if f.selector != "" {
		args, resource = append(args, "--selector="+f.selector), "pods"
	}
	// Discovery repeats the request, and reports a failure with its hint.
	output, _ := exec.CommandContext(cmd.Context(), "kubectl", append(args, "--", resource)...).Output()
	declaredNames := strings.Fields(string(output))
	for _, name := range pprofPortNames {
		if slices.Contains(declaredNames, name) {
			return name
		}
	}
	return defaultPprofPort
}
