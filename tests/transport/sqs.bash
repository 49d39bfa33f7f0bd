# moto, in the place of SQS, as common.bash describes.
# shellcheck shell=bash disable=SC2034

EVENT_PREFIX=ce_

broker_setup() {
    local moto
    moto=$("$ROOT/share/make/conda" moto flask flask-cors)
    BROKER_PORT=$(free_port)
    export SQS_ADDRESS=http://127.0.0.1:$BROKER_PORT
    export AWS_ENDPOINT_URL=$SQS_ADDRESS AWS_REGION=eu-west-1 AWS_EC2_METADATA_DISABLED=true
    export AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing
    export AWS_CONFIG_FILE=$TEST_DIR/config AWS_SHARED_CREDENTIALS_FILE=$TEST_DIR/credentials
    # Its queues have no locks: a thread that is interrupted undoes the others' sends and deletes.
    start moto "$moto/bin/python" -c 'import sys, moto.server
sys.setswitchinterval(1000)
moto.server.main()' -H 127.0.0.1 -p "$BROKER_PORT"
    wait_until -t 120 is_listening "$BROKER_PORT"
    use_queue orders
}

# aws SERVICE CURL-ARGUMENT...
aws() {
    curl -sS --fail-with-body --max-time 60 --aws-sigv4 "aws:amz:eu-west-1:$1" -u testing:testing \
        "${@:2}" "$SQS_ADDRESS"
}

# sqs ACTION JSON
sqs() {
    aws sqs -H "X-Amz-Target: AmazonSQS.$1" -H 'Content-Type: application/x-amz-json-1.0' -d "$2"
}

# use_queue NAME [ATTRIBUTES]
use_queue() {
    SQS_QUEUE_URL=$(sqs CreateQueue "{\"QueueName\":\"$1\",\"Attributes\":{${2-}}}" | jq -r .QueueUrl)
    export SQS_QUEUE_URL
    BROKER_URL="sqs://$1?endpoint=$SQS_ADDRESS&wait=1&visibility=600"
}

broker_redeliver_soon() {
    BROKER_URL=${BROKER_URL/visibility=600/visibility=5}
}

# use_flaky_sqs [fail-once]: let BROKER_URL lead through tests/sqs/flaky-sqs.
use_flaky_sqs() {
    local port
    port=$(free_port)
    start flaky "$ROOT/tests/sqs/flaky-sqs" "$port" "$@"
    wait_until is_listening "$port"
    BROKER_URL=${BROKER_URL/:$BROKER_PORT/:$port}
}

# refuse REQUEST STATUS CODE [MESSAGE [once]]: as flaky-sqs describes.
refuse() {
    jq -n '$ARGS.positional | {request: .[0], status: (.[1] | tonumber), __type: .[2],
        message: .[3], once: .[4]}' --args "$@" >refusal.new
    mv refusal.new refusal
}

# count_messages ATTRIBUTE...: their sum.
count_messages() {
    sqs GetQueueAttributes "{\"QueueUrl\":\"$SQS_QUEUE_URL\",\"AttributeNames\":[\"All\"]}" |
        jq '[.Attributes[$ARGS.positional[]] | tonumber] | add' --args "$@"
}

broker_backlog() {
    count_messages ApproximateNumberOfMessages ApproximateNumberOfMessagesNotVisible
}

# Make a user who may do anything, and set KEY_ID and SECRET.
make_user() {
    local policy='{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}'
    aws iam -d 'Action=CreateUser&UserName=billing' >/dev/null
    aws iam -d 'Action=PutUserPolicy&UserName=billing&PolicyName=all' \
        --data-urlencode "PolicyDocument=$policy" >/dev/null
    aws iam -d 'Action=CreateAccessKey&UserName=billing' >key.xml
    KEY_ID=$(grep -oP '<AccessKeyId>\K[^<]+' key.xml)
    SECRET=$(grep -oP '<SecretAccessKey>\K[^<]+' key.xml)
}

# From now on moto checks every signature, against the keys of its users.
check_signatures() {
    curl -sS --fail -o /dev/null -H 'Content-Type: text/plain' -d 0 "$SQS_ADDRESS/moto-api/reset-auth"
}

broker_refuse() {
    check_signatures
    export AWS_SECRET_ACCESS_KEY=$1
}
