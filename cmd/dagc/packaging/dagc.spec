# build-package defines package_version and staging_directory.

# The files are packaged as they are: the binary is already stripped, and may be for another architecture.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none

Name: dagc
Version: %{package_version}
Release: 1
Summary: Compiler and scheduler for data pipelines
License: NOASSERTION
AutoReqProv: no
Requires: bash
Requires(post): /usr/bin/systemd-sysusers
Recommends: ca-certificates
Suggests: git, python3

%description
dagc checks, runs and schedules pipelines written in the .dag language,
and serves a web UI and an Airflow-compatible API.

%install
cp -a "%{staging_directory}/." "%{buildroot}"

%post
systemd-sysusers dagc.conf
# The package does not own this file, so a removal keeps it: it may contain DAGC_KEY.
(umask 077 && : >>/etc/dagc/dagc.env)
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart dagc.service || true
fi

%preun
# The argument is the number of versions that remain installed.
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
  systemctl disable --now dagc.service || true
fi

%postun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi

%files
/usr/bin/dagc
/usr/lib/systemd/system/dagc.service
/usr/lib/sysusers.d/dagc.conf
/usr/share/bash-completion/completions/dagc
/usr/share/fish/vendor_completions.d/dagc.fish
/usr/share/zsh/site-functions/_dagc
%doc /usr/share/doc/dagc
%dir /etc/dagc
%config(noreplace) /etc/dagc/dagc.yaml
