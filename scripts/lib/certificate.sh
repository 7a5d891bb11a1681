# shellcheck shell=bash
# Generates TLS certificates for an instance. Sourced after server.sh.

# issue_certificate CA_FILE: generates a CA, and a server certificate for 127.0.0.1 that it signs. The
# latter is server.pem in $instance_directory, with the key server.key.
issue_certificate() {
    : "${instance_directory:?}"
    local new_key_options=(-newkey rsa:2048 -nodes -config "$instance_directory/openssl.cnf")
    cat >"$instance_directory/openssl.cnf" <<'CONFIG'
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = keyCertSign
[server]
subjectAltName = IP:127.0.0.1
extendedKeyUsage = serverAuth
CONFIG
    openssl req -x509 "${new_key_options[@]}" -extensions authority -subj '/CN=Local authority' -days 30 \
        -keyout "$instance_directory/ca.key" -out "$1"
    openssl req "${new_key_options[@]}" -subj /CN=127.0.0.1 -keyout "$instance_directory/server.key" |
        openssl x509 -req -CA "$1" -CAkey "$instance_directory/ca.key" -set_serial 1 -days 30 \
            -extfile "$instance_directory/openssl.cnf" -extensions server -out "$instance_directory/server.pem"
}

# issue_client_certificate CA_FILE PREFIX: writes PREFIX.pem, which the CA of issue_certificate signs, and PREFIX.key.
issue_client_certificate() {
    openssl req -newkey rsa:2048 -nodes -config "$instance_directory/openssl.cnf" -subj /CN=client -keyout "$2.key" |
        openssl x509 -req -CA "$1" -CAkey "$instance_directory/ca.key" -set_serial 2 -days 30 \
            -extfile <(echo 'extendedKeyUsage = clientAuth') -out "$2.pem"
}

# create_self_signed_certificate FILE: writes server.pem and server.key as users usually generate them, with CA:TRUE,
# and copies the certificate to FILE.
create_self_signed_certificate() {
    openssl req -x509 -newkey rsa:2048 -nodes -config <(printf '[req]\ndistinguished_name = name\n[name]\n') \
        -subj /CN=127.0.0.1 -addext basicConstraints=critical,CA:TRUE -addext subjectAltName=IP:127.0.0.1 -days 30 \
        -keyout "$instance_directory/server.key" -out "$instance_directory/server.pem"
    cp "$instance_directory/server.pem" "$1"
}
