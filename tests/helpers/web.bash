# Other people's web software, for the tests of inbox-http and of the console.
# shellcheck shell=bash

# start_nginx PORT SERVER: with these directives in its one server.
start_nginx() {
    cat >nginx.conf <<-END
		daemon off; master_process off; pid nginx.pid; events {}
		http {
		    access_log off; client_body_temp_path temp; proxy_temp_path temp;
		    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
		    server { $2 }
		}
	END
    start nginx /usr/sbin/nginx -p "$PWD" -c nginx.conf -e stderr
    wait_until is_listening "$1"
}

# node_with_packages NAME SCRIPT ARGUMENT...: run it with the packages of the package.json beside it,
# which are installed into .build/NAME on first use.
node_with_packages() {
    local folder=$ROOT/.build/$1 script=${2##*/} list=${2%/*}/package.json
    mkdir -p "$folder"
    (
        flock 9
        cmp -s "$2" "$folder/$script" || cp "$2" "$folder"
        cmp -s "$list" "$folder/installed" && exit
        cp "$list" "$folder"
        cd "$folder" && npm install --silent --ignore-scripts --no-audit --no-fund --no-package-lock &&
            cp package.json installed
    ) 9>"$folder/lock" </dev/null >&2 && node "$folder/$script" "${@:3}"
}
