import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.networknt.schema.OutputFormat;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SpecificationVersion;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;

/**
 * The router that a careful Java team would write for the three workloads of docs/performance.md.
 * Usage: Router BROKERS INPUT OUTPUT GROUP headers|json|avro SCHEMA GUARANTEE [dedupe | OUTPUT_SCHEMA]
 */
public class Router extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    static final String CONCEPT = "urn:bench:concept:event/conversation-archived";
    static final String SNAPSHOT = "sha256:" + "ab".repeat(32);
    static final byte[] CONCEPT_BYTES = CONCEPT.getBytes(UTF_8), SNAPSHOT_BYTES = SNAPSHOT.getBytes(UTF_8), ROUTE = "out".getBytes(UTF_8);
    static final byte[] FRAME = {0, 0, 0, 0, 12}, REGISTRY = "main".getBytes(UTF_8), DATASCHEMA = ("urn:semroute:schema:" + "cd".repeat(32)).getBytes(UTF_8);
    static final ObjectMapper JSON = new ObjectMapper();

    final Map<String, String> mappings = new HashMap<>();
    final String workload;
    com.networknt.schema.Schema validator;
    GenericDatumReader<GenericRecord> avro;
    GenericRecord datum;
    BinaryDecoder decoder;
    GenericDatumWriter<GenericRecord> writer;
    GenericRecord output;
    BinaryEncoder encoder;
    final ByteArrayOutputStream buffer = new ByteArrayOutputStream();

    Router(String workload, String schema, String outputSchema) {
        if (outputSchema != null) {
            output = new GenericData.Record(new org.apache.avro.Schema.Parser().parse(outputSchema));
            writer = new GenericDatumWriter<>(output.getSchema());
        }
        this.workload = workload;
        for (int i = 0; i < 10; i++) mappings.put("vendor" + i + ".thread.archived", "urn:bench:registry#m" + i);
        if (workload.equals("json")) validator = SchemaRegistry.withDefaultDialect(SpecificationVersion.DRAFT_2020_12).getSchema(schema);
        if (workload.equals("avro")) avro = new GenericDatumReader<>(new org.apache.avro.Schema.Parser().parse(schema));
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        try {
            var headers = record.headers();
            if (workload.equals("json")) {
                var event = (ObjectNode) JSON.readTree(record.value());
                if (!validator.validate(event.get("data"), OutputFormat.BOOLEAN)) throw new IllegalStateException("invalid");
                event.put("semantictype", CONCEPT).put("semanticmapping", mappings.get(event.get("type").asText())).put("semanticsnapshot", SNAPSHOT);
                record = record.withValue(JSON.writeValueAsBytes(event));
                headers = record.headers();
            } else {
                if (workload.equals("avro")) record = record.withValue(normalize(record.value()));
                headers = record.headers();
                if (writer != null) headers.add("ce_dataschema", DATASCHEMA).add("semroute.registry", REGISTRY);
                var mapping = mappings.get(new String(headers.lastHeader("ce_type").value(), UTF_8));
                headers.add("ce_semantictype", CONCEPT_BYTES).add("ce_semanticmapping", mapping.getBytes(UTF_8)).add("ce_semanticsnapshot", SNAPSHOT_BYTES);
            }
            var origin = context().recordMetadata().orElseThrow();
            headers.add("semroute.route", ROUTE).add("semroute.origin", (origin.topic() + "/" + origin.partition() + "/" + origin.offset()).getBytes(UTF_8));
            context().forward(record);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    byte[] normalize(byte[] framed) throws IOException {
        decoder = DecoderFactory.get().binaryDecoder(framed, 5, framed.length - 5, decoder);
        datum = avro.read(datum, decoder);
        if (!datum.get("state").toString().equals("archived")) throw new IllegalStateException("unmapped");
        if (writer != null) return asAvro();
        return JSON.writeValueAsBytes(JSON.createObjectNode()
                .put("conversationId", datum.get("threadId").toString())
                .put("archivedAt", Instant.ofEpochMilli((Long) datum.get("atMs")).toString()));
    }

    byte[] asAvro() throws IOException {
        output.put("conversationId", datum.get("threadId"));
        output.put("archivedAt", Math.multiplyExact((Long) datum.get("atMs"), 1000));
        buffer.reset();
        buffer.write(FRAME);
        encoder = EncoderFactory.get().directBinaryEncoder(buffer, encoder);
        writer.write(output, encoder);
        return buffer.toByteArray();
    }

    public static void main(String[] args) throws IOException {
        var schema = Files.readString(Path.of(args[5]));
        var config = new Properties();
        config.putAll(Map.of("bootstrap.servers", args[0], "application.id", args[3], "processing.guarantee", args[6],
                "default.key.serde", Serdes.ByteArraySerde.class, "default.value.serde", Serdes.ByteArraySerde.class,
                "producer.compression.type", "lz4", "producer.batch.size", "262144", "producer.linger.ms", "5",
                "consumer.isolation.level", "read_committed"));
        var topology = new Topology().addSource("in", args[1]);
        var dedupes = args.length > 7 && args[7].equals("dedupe");
        var outputSchema = args.length > 7 && !dedupes ? Files.readString(Path.of(args[7])) : null;
        if (dedupes) topology.addProcessor("dedupe", Deduplicator::new, "in").addStateStore(Deduplicator.store(), "dedupe");
        topology.addProcessor("route", () -> new Router(args[4], schema, outputSchema), dedupes ? "dedupe" : "in").addSink("out", args[2], "route");
        new KafkaStreams(topology, config).start();
    }
}
