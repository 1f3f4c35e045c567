package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"

	"dagc/spec/testutil/tests3"
)

func listObjectStoreWorkloads() []workload {
	return []workload{{"copy", "upload and download one large file, with an S3 server on loopback", benchmarkCopy}}
}

// benchmarkCopy compares `copy` with rclone in each direction, both with their defaults.
func benchmarkCopy(b *bench) error {
	const (
		maxTimeRatio = 1.2
		maxPeakBytes = 150 << 20
	)
	weedPath, err := exec.LookPath("weed")
	if err != nil {
		b.reportTarget("rclone's time, on SeaweedFS", 0, false, false)
		return nil
	}
	server, stopServer, err := b.startS3Server(weedPath)
	if err != nil {
		return err
	}
	defer stopServer()
	if err := server.Client.MakeBucket(b.ctx, "bench", minio.MakeBucketOptions{}); err != nil {
		return err
	}
	if err := writeRandomFile(filepath.Join(b.dir, "source"), int64(b.copyMegabytes)*1_000_000); err != nil {
		return err
	}
	env := []string{
		"AWS_EC2_METADATA_DISABLED=true", "AIRFLOW_CONN_LAKE=" + server.ConnURI(),
		"RCLONE_CONFIG_S3_TYPE=s3", "RCLONE_CONFIG_S3_PROVIDER=SeaweedFS", "RCLONE_CONFIG_S3_ENDPOINT=" + server.Endpoint,
		"RCLONE_CONFIG_S3_ACCESS_KEY_ID=" + tests3.AccessKey, "RCLONE_CONFIG_S3_SECRET_ACCESS_KEY=" + tests3.SecretKey,
	}
	toRclonePath := strings.NewReplacer("s3://", "s3:").Replace
	for _, c := range []struct{ name, source, destination string }{
		{"upload", "source", "s3://bench/data"},
		{"download", "s3://bench/data", "destination"},
	} {
		text := fmt.Sprintf("dag %s { @task t { copy = %q; to = %q; conn = \"lake\" } }\n", c.name, c.source, c.destination)
		dagc := b.newDagcSubject(b.copyMegabytes, map[string]string{c.name + ".dag": text}, "run", c.name+".dag")
		dagc.name = "dagc " + c.name
		dagc.env = append(dagc.env, env...)
		// Without --ignore-times, rclone skips a file that it has already copied.
		rclone := b.newCompetitor("rclone", subject{
			name: "rclone " + c.name, unitCount: b.copyMegabytes, env: env,
			args: []string{"copyto", "--config=", "--ignore-times", toRclonePath(c.source), toRclonePath(c.destination)},
		})
		if err := b.measureSubjects("MB", dagc, rclone); err != nil {
			return err
		}
		b.checkMaxRatio(maxTimeRatio, "rclone's time", dagc.timePerUnit(), rclone.timePerUnit())
		b.checkMaxRatio(1, "150 MiB", dagc.peakBytes, maxPeakBytes)
	}
	return nil
}

func writeRandomFile(path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	return errors.Join(err, file.Close())
}

// startS3Server runs SeaweedFS in the workload's directory, and returns once it listens.
func (b *bench) startS3Server(weedPath string) (_ *tests3.Server, stopServer func(), err error) {
	ports, err := findFreePorts()
	if err != nil {
		return nil, nil, err
	}
	cmd, removeSockets, err := tests3.NewCommand(weedPath, b.dir, ports)
	if err != nil {
		return nil, nil, err
	}
	output, err := cmd.StderrPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	stopServer = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		removeSockets()
	}
	lastLine := ""
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if lastLine = lines.Text(); strings.Contains(lastLine, tests3.ReadyText) {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return tests3.Connect(ports[0]), stopServer, nil
		}
	}
	stopServer()
	return nil, nil, fmt.Errorf("%s ended before it was ready: %s", weedPath, lastLine)
}

func findFreePorts() (ports [tests3.PortCount]string, err error) {
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return ports, err
		}
		defer listener.Close()
		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
