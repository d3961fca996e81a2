<?xml version="1.0" encoding="UTF-8"?>
<!-- Nothing is built here. This names the jars of Debezium's connector for PostgreSQL. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>scalstream</groupId>
  <artifactId>local-debezium</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-postgres</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
  </dependencies>
</project>
