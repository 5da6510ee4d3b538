<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report-3.0.xsd" version="3.0" name="shop.CartTest" time="0.383" tests="5" errors="1" skipped="1" failures="1">
  <properties>
  </properties>
  <testcase name="ok" classname="shop.CartTest" time="0.068"/>
  <testcase name="holds(int)[1]" classname="shop.CartTest" time="0.072">
    <error message="boom" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: boom
	at shop.CartTest.holds(CartTest.java:9)
]]></error>
  </testcase>
  <testcase name="holds(int)[2]" classname="shop.CartTest" time="0.0"/>
  <testcase name="later" classname="shop.CartTest" time="0.0">
    <skipped message="void shop.CartTest.later() is @Disabled"/>
  </testcase>
  <testcase name="total" classname="shop.CartTest" time="0.017">
    <failure message="expected: &lt;2&gt; but was: &lt;1&gt;" type="org.opentest4j.AssertionFailedError"><![CDATA[org.opentest4j.AssertionFailedError: expected: <2> but was: <1>
	at shop.CartTest.total(CartTest.java:7)
]]></failure>
  </testcase>
</testsuite>
