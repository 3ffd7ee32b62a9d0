import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Plug-ins that make an Apache Kafka broker judge logins and new topics as the managed services do. */
public class ManagedBroker {
    /** Posts each token to the JAAS option `judge`, and takes it if that answers 200. */
    public static class Validator implements AuthenticateCallbackHandler {
        private record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
                implements OAuthBearerToken {}

        private static final HttpClient CLIENT = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
        private URI judge;

        public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> jaas) {
            judge = URI.create((String) jaas.get(0).getOptions().get("judge"));
        }

        public void handle(Callback[] callbacks) throws IOException {
            for (Callback callback : callbacks) {
                if (callback instanceof OAuthBearerValidatorCallback login) {
                    var request = HttpRequest.newBuilder(judge).POST(HttpRequest.BodyPublishers.ofString(login.tokenValue()));
                    var answer = CLIENT.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString()).join();
                    if (answer.statusCode() == 200) {
                        long expiry = System.currentTimeMillis() + 3_600_000;
                        login.token(new Token(login.tokenValue(), Set.of(), expiry, "semroute", null));
                    } else {
                        login.error(answer.body(), null, null);
                    }
                }
            }
        }

        public void close() {}
    }

    /** Both services cap a record at 8 MiB. Topics with `serverless` in their names have MSK Serverless's rules too. */
    public static class Policy implements CreateTopicPolicy {
        private static final long CAP = 8 << 20;
        private static final Set<String> EDITABLE_ON_SERVERLESS = Set.of("cleanup.policy", "compression.type",
                "max.message.bytes", "message.timestamp.difference.max.ms", "message.timestamp.type", "retention.bytes",
                "retention.ms");

        public void validate(RequestMetadata topic) {
            topic.configs().forEach((name, value) -> {
                if (name.equals("max.message.bytes") && Long.parseLong(value) > CAP) {
                    throw new PolicyViolationException(name + "=" + value + " is over the limit of " + CAP);
                }
                if (topic.topic().contains("serverless") && !EDITABLE_ON_SERVERLESS.contains(name)) {
                    throw new PolicyViolationException(name + " cannot be set");
                }
            });
        }

        public void configure(Map<String, ?> configs) {}

        public void close() {}
    }
}
