# One image for the servers, the launcher and the tasks. From the top of the repository:
#   docker build -f cmd/dagc-kubernetes/Dockerfile -t dagc .
# Then add your dags and what they call in an image of your own:
#   FROM dagc
#   COPY dags /dags
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/ ./cmd/dagc ./cmd/dagc-kubernetes

FROM debian:stable-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git python3 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --no-create-home --home-dir /tmp dagc \
 && mkdir /dags
COPY --from=build /out/ /usr/local/bin/
USER 65532
ENV DAGC_HOME=/tmp/dagc
ENTRYPOINT ["dagc"]
