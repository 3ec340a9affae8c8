package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
)

// SSHServer is a real sshd on loopback, with its own keys, and a client config for it. The config names these hosts:
//
//	direct     logs in with a key
//	inner      the same, through the jump host "direct"
//	encrypted  has a key whose passphrase is SSHPassphrase
//	unknown    has a host key that the client has not seen
//	behind     logs in through the jump host "encrypted"
//	denied     has a key that the server refuses
type SSHServer struct {
	*Process
	// Port is the port that it listens on, and User is the only user who can log in.
	Port, User string
	// Path is a value for PATH under which ssh reads that config in place of the user's.
	Path string
}

// SSHPassphrase decrypts the key of the host "encrypted".
const SSHPassphrase = "correct horse"

const sshdConfig = `ListenAddress %[2]s
HostKey %[1]s/host
AuthorizedKeysFile %[1]s/authorized_keys
PidFile none
# As in Debian's own config. Without PAM, sshd refuses an account that has no password.
UsePAM yes
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
`

const sshConfig = `Host inner
	ProxyJump direct
Host behind
	ProxyJump encrypted
Host encrypted
	IdentityFile %[1]s/encrypted
Host denied
	IdentityFile %[1]s/denied
Host unknown
	UserKnownHostsFile %[1]s/new_hosts
Host * !encrypted !denied
	IdentityFile %[1]s/plain
Host *
	HostName 127.0.0.1
	Port %[2]s
	User %[3]s
	IdentitiesOnly yes
	IdentityAgent none
	KexAlgorithms curve25519-sha256
	HostKeyAlias test-server
	UserKnownHostsFile %[1]s/known_hosts
	GlobalKnownHostsFile /dev/null
`

// StartSSHServer starts an unprivileged sshd, which needs no account or directory of its own.
func StartSSHServer(t TB) *SSHServer {
	t.Helper()
	serverDirectory, clientDirectory, address := createTempDir(t), createTempDir(t), FindFreeAddress(t)
	hostKey := generateSSHKey(t, filepath.Join(serverDirectory, "host"), "")
	generateSSHKey(t, filepath.Join(clientDirectory, "denied"), "")
	writeConfig(t, serverDirectory, "authorized_keys", generateSSHKey(t, filepath.Join(clientDirectory, "plain"), "")+
		generateSSHKey(t, filepath.Join(clientDirectory, "encrypted"), SSHPassphrase))
	config := writeConfig(t, serverDirectory, "sshd_config", fmt.Sprintf(sshdConfig, serverDirectory, address))

	cmd := newServerCommand(t, serverDirectory, "sshd", "-D", "-e", "-f", config)
	account, err := user.Current()
	failOnError(t, "find the current user", err)
	if os.Geteuid() == 0 {
		account, err = user.Lookup("nobody")
		failOnError(t, "find the user nobody", err)
		// sshd reads its key after it has lost root's rights. The directory keeps other users out.
		failOnError(t, "share the host key", os.Chmod(filepath.Join(serverDirectory, "host"), 0o644))
	}
	failOnError(t, "drop root", dropRoot(cmd))
	server := &SSHServer{Process: startServer(t, cmd), User: account.Username}
	_, server.Port, _ = net.SplitHostPort(address)
	server.waitUntilReady(t, "sshd", func() error {
		if !strings.Contains(server.Log(), "Server listening") {
			return fmt.Errorf("not listening on %s", address)
		}
		return nil
	})

	writeConfig(t, clientDirectory, "known_hosts", "test-server "+hostKey)
	config = writeConfig(t, clientDirectory, "config",
		fmt.Sprintf(sshConfig, clientDirectory, server.Port, server.User))
	// ssh finds ~/.ssh through the password database, so HOME cannot redirect it.
	sshPath, err := exec.LookPath("ssh")
	failOnError(t, "find ssh", err)
	wrapper := writeConfig(t, clientDirectory, "ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", sshPath, config))
	failOnError(t, "make the ssh wrapper executable", os.Chmod(wrapper, 0o755))
	server.Path = clientDirectory + string(os.PathListSeparator) + os.Getenv("PATH")
	return server
}

// generateSSHKey writes a private key to path, and returns the line of its public key.
func generateSSHKey(t TB, path, passphrase string) string {
	t.Helper()
	cmd := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", path)
	failOnError(t, "generate "+path, cmd.Run())
	publicKey, err := os.ReadFile(path + ".pub")
	failOnError(t, "read the public key", err)
	return string(publicKey)
}
