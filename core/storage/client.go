package storage

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/pipeline/pipeline/sdk/diag"
)

// Storage reaches files and objects. The zero value is ready, and safe for concurrent use.
type Storage struct {
	once   sync.Once
	client *minio.Client
	err    error
}

// s3 returns the client that the AWS variables describe.
func (s *Storage) s3() (*minio.Client, error) {
	s.once.Do(func() { s.client, s.err = connect() })
	return s.client, s.err
}

func connect() (*minio.Client, error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		// The URL is not shown, since it may hold a password.
		return nil, diag.Errorf("s3.endpoint", "AWS_ENDPOINT_URL is not an http or https URL")
	}
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	// A metadata service is asked only where the environment says that there is one.
	if os.Getenv("AWS_EC2_METADATA_DISABLED") == "false" || cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"),
		os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")) != "" {
		providers = append(providers, &credentials.IAM{})
	}
	return minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewChainCredentials(providers),
		Secure: endpoint.Scheme == "https",
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
}

// ConflictCode marks the failure of a job that found an object changed under it.
const ConflictCode = "s3.conflict"

func conflict(path string) error {
	return diag.Errorf(ConflictCode, "something else wrote the object while the job ran").At(diag.Place{File: URL(path)}).
		WithHint("run the job again")
}

// explain words a server's error. It leaves out the server's own text, which may quote a key's id.
func explain(path string, err error) error {
	response := minio.ToErrorResponse(err)
	switch place := (diag.Place{File: URL(path)}); {
	case err == nil:
		return nil
	case response.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", URL(path), fs.ErrNotExist)
	case response.StatusCode == http.StatusPreconditionFailed || response.Code == "ConditionalRequestConflict":
		return conflict(path)
	case response.StatusCode == http.StatusForbidden:
		return diag.Errorf("s3.denied", "the server refused access (%s)", response.Code).At(place).
			WithHint("check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	case response.Code != "":
		return diag.Errorf("s3.failed", "the server answered %s", response.Code).At(place)
	default:
		return diag.Errorf("s3.failed", "%v", err).At(place)
	}
}
