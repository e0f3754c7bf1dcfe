//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// storingApp keeps the body of a PUT as WSGI has an app do: it reads as many bytes as CONTENT_LENGTH says.
const storingApp = `
import os, sys
from wsgiref.simple_server import make_server

def app(environ, start_response):
    if environ["REQUEST_METHOD"] == "PUT":
        with open(os.path.join(sys.argv[2], environ["PATH_INFO"][1:]), "wb") as file:
            file.write(environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)))
    start_response("201 Created", [("Content-Length", "0")])
    return []

make_server(sys.argv[1], 8080, app).serve_forever()
`

func TestAChunkedUploadReachesAWSGIAppWhole(t *testing.T) {
	rendered := rig.Run(t, rig.HelmTemplate("--set", "existingSecret=s,url=https://apps.example.com,allow.anyone=true,"+
		"oidc.issuer=https://id.example.com,oidc.clientID=a,tls.secretName=t,ingressClass.dialect=nginx",
		"--set", "sharedSecrets={a/b,c/*}")...)
	mounted := regexp.MustCompile(`--upload-dir=(\S+)`).FindStringSubmatch(rendered)[1]
	kit.Contains(t, rendered, "readOnlyRootFilesystem: true", "{name: uploads, mountPath: "+mounted+"}", "emptyDir: {}",
		"--upload-buffer=2Gi", "--shared-secrets=a/b,c/*")

	ip, stored, volume := rig.PodIP(), t.TempDir(), t.TempDir()
	rig.Start(t, "python3", "-c", storingApp, ip, stored).AwaitStatus("http://"+ip+":8080/", http.StatusCreated)
	manifests := kit.Service("app") + kit.Endpoints("app", ip+":8080") +
		kit.NginxIngress("app", "files.test", "/", "proxy-body-size: 0")
	// As in the pod, the volume is the only folder that can be written to.
	script := "mount -t tmpfs none " + volume + "; mount -t tmpfs -o ro none /var/tmp; export TMPDIR=/var/tmp"
	g := rig.Serve(t, rig.After(script, binary, "serve", "--url", home, "--listen", "127.0.0.1:8081",
		"--ingress-dialect", "nginx", "--ingress-auth", "none", "--upload-dir", volume,
		"--manifests", kit.WriteFile(t.TempDir(), "app.yaml", manifests))...)

	const resident = "process_resident_memory_bytes"
	before, body := g.Metric(resident), bytes.Repeat([]byte("0123456789abcde\n"), 8<<20)
	kit.NewBrowser(t).Do(http.MethodPut, "http://files.test:8081/large", struct{ io.Reader }{bytes.NewReader(body)}).
		Want(http.StatusCreated)
	kit.Equal(t, "it is stored whole", bytes.Equal(kit.Must(os.ReadFile(stored+"/large")), body), true)
	kit.Between(t, "the gateway's memory", g.Metric(resident), 0, before+float64(len(body)/2))

	small := kit.WriteFile(t.TempDir(), "small", "a few words")
	rig.Run(t, "curl", "-fsS", "-T", small, "-H", "Transfer-Encoding: chunked", "-H", "Host: files.test",
		"http://127.0.0.1:8081/small")
	kit.Equal(t, "what curl sent", kit.ReadFile(stored+"/small"), "a few words")
}
