import java.io.File;
import java.util.HexFormat;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;

/** Prints framed values as Apache Avro reads them, logical types included. Usage: AvroReader SCHEMA HEX… */
public class AvroReader {
    public static void main(String[] args) throws Exception {
        var schema = new Schema.Parser().parse(new File(args[0]));
        var data = new GenericData();
        data.addLogicalTypeConversion(new Conversions.DecimalConversion());
        data.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
        var reader = new GenericDatumReader<Object>(schema, schema, data);
        for (int i = 1; i < args.length; i++) {
            var value = HexFormat.of().parseHex(args[i]);
            var decoder = DecoderFactory.get().binaryDecoder(value, 5, value.length - 5, null);
            System.out.println(data.toString(reader.read(null, decoder)));
            if (!decoder.isEnd()) throw new IllegalStateException("bytes are left");
        }
    }
}
