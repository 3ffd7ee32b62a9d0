//! Imports that Confluent's or Apicurio's registry knows by itself, and that serializers therefore list as no reference.

use prost::Message as _;
use prost_reflect::DescriptorPool;

use super::descriptor::File;

/// A file under `google/protobuf/`.
pub fn well_known(import: &str) -> Option<File> {
    let file = import.starts_with("google/protobuf/").then(|| DescriptorPool::global().get_file_by_name(import))??;
    File::decode(&*file.file_descriptor_proto().encode_to_vec()).ok()
}

/// The text of any other such file.
pub fn source(import: &str) -> Option<String> {
    let (folder, file) = import.strip_suffix(".proto")?.rsplit_once('/')?;
    let numbered = |name: &str, values: &str| {
        let values = values.split(' ').enumerate().map(|(number, value)| format!("{value} = {number};"));
        format!("enum {name} {{ {} }}", values.collect::<String>())
    };
    let body = match (folder, file) {
        ("confluent", "meta") => META.into(),
        ("confluent/type", "decimal") => message("Decimal", "bytes value, uint32 precision, int32 scale"),
        ("confluent/type", "variant") => message("Variant", "bytes metadata, bytes value"),
        ("confluent/types", "decimal") => "import public \"confluent/type/decimal.proto\";".into(),
        ("additionalTypes", "decimal") => {
            message("Decimal", "int64 units, int32 fraction, uint32 precision, int32 scale")
        }
        ("google/type", "calendar_period") => {
            numbered("CalendarPeriod", "CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR")
        }
        ("google/type", "color") => {
            let color = message("Color", "float red, float green, float blue, google.protobuf.FloatValue alpha");
            format!("import \"google/protobuf/wrappers.proto\"; {color}")
        }
        ("google/type", "date") => message("Date", "int32 year, int32 month, int32 day"),
        ("google/type", "datetime") => DATE_TIME.into(),
        ("google/type", "dayofweek") => {
            numbered("DayOfWeek", "DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY")
        }
        ("google/type", "decimal") => message("Decimal", "string value"),
        ("google/type", "expr") => {
            message("Expr", "string expression, string title, string description, string location")
        }
        ("google/type", "fraction") => message("Fraction", "int64 numerator, int64 denominator"),
        ("google/type", "interval") => {
            let fields = "google.protobuf.Timestamp start_time, google.protobuf.Timestamp end_time";
            format!("import \"google/protobuf/timestamp.proto\"; {}", message("Interval", fields))
        }
        ("google/type", "latlng") => message("LatLng", "double latitude, double longitude"),
        ("google/type", "localized_text") => message("LocalizedText", "string text, string language_code"),
        ("google/type", "money") => message("Money", "string currency_code, int64 units, int32 nanos"),
        ("google/type", "month") => numbered(
            "Month",
            "MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER",
        ),
        ("google/type", "phone_number") => PHONE_NUMBER.into(),
        ("google/type", "postal_address") => message(
            "PostalAddress",
            "int32 revision, string region_code, string language_code, string postal_code, string sorting_code, \
             string administrative_area, string locality, string sublocality, repeated string address_lines, \
             repeated string recipients, string organization",
        ),
        ("google/type", "quaternion") => message("Quaternion", "double x, double y, double z, double w"),
        ("google/type", "timeofday") => message("TimeOfDay", "int32 hours, int32 minutes, int32 seconds, int32 nanos"),
        _ => return None,
    };
    Some(format!("syntax = \"proto3\"; package {}; {body}", folder.replace('/', ".")))
}

/// A message whose fields are numbered from 1.
fn message(name: &str, fields: &str) -> String {
    let fields = fields.split(", ").zip(1..).map(|(field, number)| format!("{field} = {number};"));
    format!("message {name} {{ {} }}", fields.collect::<String>())
}

const META: &str = "
message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }";

const DATE_TIME: &str = r#"
import "google/protobuf/duration.proto";
message DateTime {
  int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5; int32 seconds = 6; int32 nanos = 7;
  oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; }
}
message TimeZone { string id = 1; string version = 2; }"#;

const PHONE_NUMBER: &str = "
message PhoneNumber {
  message ShortCode { string region_code = 1; string number = 2; }
  oneof kind { string e164_number = 1; ShortCode short_code = 2; }
  string extension = 3;
}";
