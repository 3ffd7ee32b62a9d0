// AWS's serializer and deserializer for Glue, on the registry `shop` at ENDPOINT.
//
// Usage: GlueSerde.java ENDPOINT, with one job of JSON on each line of standard input. Each gives one line.
//   {topic, format, schema, value, compression, message}  prints the serialized value in base64
//   {base64}                                              prints the value as text

import com.amazonaws.services.schemaregistry.deserializers.GlueSchemaRegistryKafkaDeserializer;
import com.amazonaws.services.schemaregistry.deserializers.protobuf.ProtobufSchemaParser;
import com.amazonaws.services.schemaregistry.serializers.GlueSchemaRegistryKafkaSerializer;
import com.amazonaws.services.schemaregistry.serializers.json.JsonDataWithSchema;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.TextFormat;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;

public class GlueSerde {
    public static void main(String[] arguments) throws Exception {
        var settings = new HashMap<String, Object>(Map.of(
            "endpoint", arguments[0], "region", "eu-west-1", "registry.name", "shop",
            "schemaAutoRegistrationEnabled", true,
            "avroRecordType", "GENERIC_RECORD", "protobufMessageType", "DYNAMIC_MESSAGE"));
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            JsonNode job = new ObjectMapper().readTree(line);
            System.out.println(job.has("base64") ? read(settings, job) : write(settings, job));
        }
        System.exit(0);
    }

    static String write(Map<String, Object> settings, JsonNode job) throws Exception {
        String format = job.get("format").asText(), schema = job.get("schema").asText(), value = job.get("value").asText();
        settings.put("dataFormat", format);
        settings.put("compression", job.get("compression").asText());
        Object data = switch (format) {
            case "AVRO" -> {
                Schema parsed = new Schema.Parser().parse(schema);
                yield new GenericDatumReader<>(parsed).read(null, DecoderFactory.get().jsonDecoder(parsed, value));
            }
            case "JSON" -> JsonDataWithSchema.builder(schema, value).build();
            default -> {
                Descriptor message = null;
                for (String name : job.get("message").asText().split("\\.")) {
                    message = message == null
                        ? ProtobufSchemaParser.parse(schema, "shop.proto").findMessageTypeByName(name)
                        : message.findNestedTypeByName(name);
                }
                var builder = DynamicMessage.newBuilder(message);
                TextFormat.merge(value, builder);
                yield builder.build();
            }
        };
        byte[] bytes = new GlueSchemaRegistryKafkaSerializer(settings).serialize(job.get("topic").asText(), data);
        return Base64.getEncoder().encodeToString(bytes);
    }

    static String read(Map<String, Object> settings, JsonNode job) {
        byte[] bytes = Base64.getDecoder().decode(job.get("base64").asText());
        Object data = new GlueSchemaRegistryKafkaDeserializer(settings).deserialize("any", bytes);
        if (data instanceof DynamicMessage message) {
            return message.getDescriptorForType().getFullName() + " " + TextFormat.shortDebugString(message);
        }
        return data instanceof JsonDataWithSchema json ? json.getPayload() : data.toString();
    }
}
