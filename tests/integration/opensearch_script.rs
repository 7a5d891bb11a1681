//! The installation of OpenSearch from a release archive by `scripts/opensearch`, against a mock release on loopback.

use std::process::Output;

use crate::support::{Sandbox, Server, SourceServer};

/// Serves a release whose launcher only logs a line, and runs `scripts/opensearch start` on it. The shell command
/// `modify_command` runs on each archive `$name` after its checksum is written.
fn start_mock_release(sandbox: &Sandbox, modify_command: &str) -> Output {
    sandbox.write_file("release/opensearch-9.9.9/bin/opensearch", "#!/bin/sh\necho 'the launcher ran'\n");
    sandbox.write_file("release/opensearch-9.9.9/config/jvm.options", "-Xms1g\n-XX:+UseG1GC\n");
    sandbox.write_file("release/opensearch-9.9.9/config/log4j2.properties", "");
    let publish_command = format!(
        "chmod -R +x release && mkdir 9.9.9 && cd 9.9.9 && for name in opensearch-min-9.9.9-linux-{{x64,arm64}}.tar.gz; \
         do tar -czf $name -C ../release opensearch-9.9.9 && sha512sum $name >$name.sha512 && {modify_command}; done"
    );
    sandbox.build_shell_command(&publish_command).assert_success();
    let mut script = Server::build_script_command("opensearch");
    script
        .env("OPENSEARCH_VERSION", "9.9.9")
        .env("OPENSEARCH_RELEASES_URL", SourceServer::new(&sandbox.get_path("")).url);
    script
        .env("VESIRO_SERVERS_DIR", sandbox.get_path("servers"))
        .env("no_proxy", "127.0.0.1")
        .arg("start")
        .output()
        .unwrap()
}

#[test]
fn release_archive_is_unpacked_and_launched() {
    let stderr = String::from_utf8(start_mock_release(&Sandbox::new(), "true").stderr).unwrap();
    assert!(stderr.contains("the launcher ran") && stderr.contains("did not start"), "{stderr}");
}

#[test]
fn release_archive_with_bad_checksum_is_not_unpacked() {
    let sandbox = Sandbox::new();
    let output = start_mock_release(&sandbox, "echo >>$name");
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("checksum"), "{output:?}");
    assert!(!sandbox.get_path("servers/programs/opensearch-9.9.9").exists());
}
