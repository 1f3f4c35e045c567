package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// metadataTimeout bounds a request for the role of a container or an instance. Outside AWS, nothing answers it.
const metadataTimeout = 3 * time.Second

var errNoCredentials = errors.New("no AWS credentials were found; name a connection of type aws, " +
	"or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")

// resolveCredentials selects the source of credentials. A source that is configured but fails is an error, so that
// requests are never signed as another identity.
func (c *clientConfig) resolveCredentials() (*credentials.Credentials, error) {
	if c.extra.Botocore.SignatureVersion == "unsigned" {
		return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), nil
	}
	source, err := c.resolveSourceCredentials()
	if err != nil || c.extra.RoleARN == "" {
		return source, err
	}
	role := c.extra.AssumeRole
	return c.assumeRole(source, credentials.STSAssumeRoleOptions{
		RoleARN: c.extra.RoleARN, RoleSessionName: role.RoleSessionName, ExternalID: role.ExternalID,
		DurationSeconds: role.DurationSeconds, Policy: role.Policy,
	}), nil
}

func (c *clientConfig) resolveSourceCredentials() (*credentials.Credentials, error) {
	hasAccessKey := os.Getenv("AWS_ACCESS_KEY_ID") != ""
	hasSecretKey := os.Getenv("AWS_SECRET_ACCESS_KEY") != ""
	switch {
	case c.extra.AccessKey != "":
		return credentials.NewStaticV4(c.extra.AccessKey, c.extra.SecretKey, c.extra.SessionToken), nil
	case c.extra.Profile != "":
		return c.resolveProfileCredentials(c.profile, nil)
	case hasAccessKey != hasSecretKey:
		return nil, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together")
	case hasAccessKey:
		return credentials.NewEnvAWS(), nil
	}
	return c.resolveProfileCredentials(c.profile, nil)
}

// resolveProfileCredentials follows source_profile from p. visitedNames lists the profiles that led to p.
func (c *clientConfig) resolveProfileCredentials(p profile, visitedNames []string) (*credentials.Credentials, error) {
	isVisited := slices.Contains(visitedNames, p.name)
	switch {
	case p.settings["role_arn"] != "" && !isVisited:
		if p.settings["source_profile"] == "" {
			return nil, fmt.Errorf("the AWS profile %q has a role_arn, which is supported only with source_profile", p.name)
		}
		sourceProfile, err := loadProfile(p.settings["source_profile"])
		if err != nil {
			return nil, err
		}
		source, err := c.resolveProfileCredentials(sourceProfile, append(visitedNames, p.name))
		return c.assumeRole(source, credentials.STSAssumeRoleOptions{
			RoleARN: p.settings["role_arn"], RoleSessionName: p.settings["role_session_name"],
			ExternalID: p.settings["external_id"],
		}), err
	case p.hasCredentials():
		return credentials.NewFileAWSCredentials("", p.name), nil
	case len(visitedNames) > 0:
		return nil, fmt.Errorf("the source_profile %q has no credentials", p.name)
	}
	return c.resolvePlatformCredentials()
}

// resolvePlatformCredentials selects the role of the web identity, the container or the EC2 instance.
func (c *clientConfig) resolvePlatformCredentials() (*credentials.Credentials, error) {
	provider := &credentials.IAM{Client: &http.Client{Transport: &http.Transport{}, Timeout: metadataTimeout}}
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return credentials.NewIAM(c.getEndpoint("sts")), nil
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return credentials.New(provider), nil
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		return nil, errNoCredentials
	}
	provider.Endpoint = strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	return credentials.New(instanceProvider{provider}), nil
}

// instanceProvider explains a failure of the last source in the chain, the EC2 instance metadata service.
type instanceProvider struct{ *credentials.IAM }

func (p instanceProvider) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	keys, err := p.IAM.RetrieveWithCredContext(cc)
	if err != nil {
		return keys, fmt.Errorf("%w (instance metadata: %s)", errNoCredentials, err.Error())
	}
	return keys, nil
}

// roleProvider assumes a role with credentials that may themselves expire.
type roleProvider struct {
	*credentials.STSAssumeRole
	source *credentials.Credentials
}

func (c *clientConfig) assumeRole(
	source *credentials.Credentials, options credentials.STSAssumeRoleOptions,
) *credentials.Credentials {
	options.RoleSessionName = cmp.Or(options.RoleSessionName, "dagc")
	options.Location = cmp.Or(c.region, "us-east-1")
	return credentials.New(roleProvider{&credentials.STSAssumeRole{STSEndpoint: c.getEndpoint("sts"), Options: options}, source})
}

func (p roleProvider) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	keys, err := p.source.GetWithContext(cc)
	if err != nil {
		return keys, err
	}
	p.Options.AccessKey = keys.AccessKeyID
	p.Options.SecretKey = keys.SecretAccessKey
	p.Options.SessionToken = keys.SessionToken
	keys, err = p.STSAssumeRole.RetrieveWithCredContext(cc)
	if err != nil {
		return keys, fmt.Errorf("cannot assume the role %s: %w", p.Options.RoleARN, err)
	}
	return keys, nil
}
