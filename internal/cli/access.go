package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/probes"
)

// accessFlags holds the credential and TLS flags for connecting to a target.
type accessFlags struct{ options probes.AccessOptions }

func addAccessFlags(cmd *cobra.Command) *accessFlags {
	f := &accessFlags{}
	flags, o := cmd.Flags(), &f.options
	flags.StringArrayVarP(&o.Headers, "header", "H", nil, "send this `'Name: value'` with each request (repeatable)")
	flags.StringVar(&o.TokenFile, "token-file", "", "`file` holding a bearer token (or set WORKBENCH_TOKEN)")
	flags.StringVar(&o.CA, "ca", "", "PEM `file` of the certificate authorities to trust")
	flags.StringVar(&o.Cert, "cert", "", "PEM `file` of a client certificate")
	flags.StringVar(&o.Key, "key", "", "PEM `file` of the client certificate's key")
	flags.BoolVar(&o.Insecure, "insecure", false, "do not verify the target's certificate")
	return f
}

func (f *accessFlags) loadAccess() (probes.Access, error) {
	// A token has no flag, because other users can read a command line.
	f.options.Token = os.Getenv("WORKBENCH_TOKEN")
	return probes.LoadAccess(f.options)
}

// fetchURL opens a URL that was passed as a FILE argument.
func (f *accessFlags) fetchURL(ctx context.Context, url string) (io.ReadCloser, error) {
	access, err := f.loadAccess()
	if err != nil {
		return nil, err
	}
	return probes.Download(ctx, url, access)
}
