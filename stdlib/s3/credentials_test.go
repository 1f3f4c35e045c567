package s3

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
	"dagc/stdlib/conn"
)

const (
	testConfigFile = "\ufeff[default]\r\nregion = eu-west-1\r\n" +
		"[profile chained]\r\nrole_arn = arn:role\r\nsource_profile = named\r\n" +
		"[profile cycle]\r\nrole_arn = arn:role\r\nsource_profile = cycle\r\n"
	testCredentialsFile = "[named]\naws_access_key_id = FILE\naws_secret_access_key = secret\n"
)

// isolateEnvironment replaces the AWS variables and files, so that every request goes to endpoint, and none to a
// metadata address.
func isolateEnvironment(t *testing.T, endpoint string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"AWS_CONFIG_FILE": testConfigFile, "AWS_SHARED_CREDENTIALS_FILE": testCredentialsFile} {
		t.Setenv(name, filepath.Join(dir, name))
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", endpoint)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

// serveAWSMock mocks STS, the credential endpoints and S3. It rejects each S3 request with a message that gives
// the access key and the region of its signature.
func serveAWSMock(w http.ResponseWriter, r *http.Request) {
	signer := []string{"", "anonymous", ""}
	if match := regexp.MustCompile(`Credential=(.+?)/\d+/(.+?)/`).FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
		signer = match
	}
	const keysFormat = `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "s", "Expiration": "2999-01-01T00:00:00Z"}`
	switch {
	case r.Method == http.MethodPost:
		fmt.Fprintf(w, `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
			<AccessKeyId>%s-by-%s%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey><Expiration>2999-01-01T00:00:00Z</Expiration>
			</Credentials></%[1]sResult></%[1]sResponse>`, r.FormValue("Action"), r.FormValue("RoleArn"), signer[1], r.FormValue("ExternalId"))
	case r.URL.Path == "/container":
		fmt.Fprintf(w, keysFormat, "CONTAINER")
	case strings.HasSuffix(r.URL.Path, "/instance-role"):
		fmt.Fprintf(w, keysFormat, "INSTANCE")
	case strings.HasPrefix(r.URL.Path, "/latest/"):
		fmt.Fprint(w, "instance-role")
	default:
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>signed as %s in %s</Message></Error>", signer[1], signer[2])
	}
}

func TestNewClient_FollowsCredentialChain(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(serveAWSMock))
	defer server.Close()
	const keyVariables = "AWS_ACCESS_KEY_ID=ENV AWS_SECRET_ACCESS_KEY=secret"
	for _, c := range []struct{ connection, variables, expected string }{
		{"aws://LOGIN:secret@/?region_name=us-west-2", keyVariables, "as LOGIN in us-west-2"},
		{"aws://?aws_access_key_id=EXTRA&aws_secret_access_key=secret", keyVariables, "as EXTRA in eu-west-1"},
		{"aws://?profile_name=named", keyVariables, "as FILE"},
		{"aws://", keyVariables + " AWS_PROFILE=named AWS_REGION=ap-south-1", "as ENV in ap-south-1"},
		{"aws://", "AWS_PROFILE=named", "as FILE"},
		{"aws://", "AWS_PROFILE=chained", "as arn:role-by-FILE"},
		{`aws://?role_arn=arn:other&assume_role_kwargs={"ExternalId":"-id"}`, keyVariables, "as arn:other-by-ENV-id"},
		{`{"conn_type": "aws", "extra": {"config_kwargs": {"signature_version": "unsigned"}}}`, keyVariables, "as anonymous"},
		{"aws://", "AWS_ROLE_ARN=arn:web AWS_WEB_IDENTITY_TOKEN_FILE=credentials_test.go", "as arn:web-by-anonymous"},
		{"aws://", "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + server.URL + "/container", "as CONTAINER"},
		{"aws://", "AWS_EC2_METADATA_DISABLED=false", "as INSTANCE"},
		{"aws://", "", "no AWS credentials were found"},
		{"aws://", "AWS_PROFILE=missing", `no AWS profile "missing"`},
		{"aws://", "AWS_PROFILE=cycle", `source_profile "cycle" has no credentials`},
		{"aws://", "AWS_ACCESS_KEY_ID=ENV", "must be set together"},
		{"aws://LOGIN@", keyVariables, "needs both"},
		{"aws://LOGIN:secret@127.0.0.1:9000", "", "set the extra endpoint_url"},
		{"aws://LOGIN:secret@/?endpoint_url=127.0.0.1:9000", "", "endpoint_url must have the form"},
	} {
		t.Run(c.expected, func(t *testing.T) {
			isolateEnvironment(t, server.URL)
			for variable := range strings.FieldsSeq(c.variables) {
				name, text, _ := strings.Cut(variable, "=")
				t.Setenv(name, text)
			}
			client, err := NewClient(new(testenv.Must(conn.Parse(c.connection))), "")
			if err == nil {
				defer client.Close()
				_, err = client.Open(t.Context(), URL{"raw", "key"})
			}
			if err == nil || !strings.Contains(err.Error(), c.expected) {
				t.Errorf("the error is %v, expected one with %q", err, c.expected)
			}
		})
	}
}
