<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>glue</artifactId><version>0</version><packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>software.amazon.glue</groupId><artifactId>schema-registry-serde</artifactId><version>1.1.27</version>
      <!-- Compilers, an older SDK and HTTP clients, none of which a serializer loads. -->
      <exclusions>
        <exclusion><groupId>org.jetbrains.kotlin</groupId><artifactId>kotlin-scripting-compiler-embeddable</artifactId></exclusion>
        <exclusion><groupId>org.jetbrains.kotlin</groupId><artifactId>kotlin-scripting-compiler-impl-embeddable</artifactId></exclusion>
        <exclusion><groupId>org.jetbrains.kotlin</groupId><artifactId>kotlin-reflect</artifactId></exclusion>
        <exclusion><groupId>com.squareup.wire</groupId><artifactId>wire-compiler</artifactId></exclusion>
        <exclusion><groupId>com.amazonaws</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>software.amazon.awssdk</groupId><artifactId>netty-nio-client</artifactId></exclusion>
        <exclusion><groupId>software.amazon.awssdk</groupId><artifactId>apache-client</artifactId></exclusion>
        <exclusion><groupId>com.github.luben</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.xerial.snappy</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <!-- The serializer's Protobuf parser, which wire-compiler would have brought. -->
    <dependency><groupId>com.squareup.wire</groupId><artifactId>wire-schema-jvm</artifactId><version>5.2.0</version></dependency>
  </dependencies>
</project>
