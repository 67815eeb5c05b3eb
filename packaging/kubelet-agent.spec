# packaging/build stages the files and defines the agent_* macros.
%global _binary_payload w6.gzdio
%global _build_id_links none
%global __os_install_post %{nil}

Name: kubelet-agent
Version: %{agent_version}
Release: %{agent_release}
Summary: %{agent_summary}
License: Apache-2.0
Recommends: systemd, dbus

%description
%{agent_description}

%install
cp -a %{staged}/. %{buildroot}

%pre -f %{_sourcedir}/preinst

%post -f %{_sourcedir}/postinst

%preun -f %{_sourcedir}/prerm

%postun -f %{_sourcedir}/postrm

%files
/usr/bin/*
/usr/libexec/kubelet-agent
/usr/lib/systemd/system/*
%dir /etc/kubelet-agent
%dir /etc/kubelet-agent/config.d
%config(noreplace) /etc/kubelet-agent/config.toml
%dir /usr/share/doc/kubelet-agent
%license /usr/share/doc/kubelet-agent/copyright
%doc /usr/share/man/man1/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
