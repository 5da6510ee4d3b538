// Prints javac's complaints about each file, taken alone: its name, a tab and the message.
import com.sun.source.util.JavacTask;
import java.util.List;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.ToolProvider;

class Check {
    public static void main(String[] names) throws Exception {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var files = compiler.getStandardFileManager(null, null, null);
        var options = List.of("-proc:none", "-Xmaxerrs", "100000", "-XDshould-stop.ifError=FLOW");
        for (var name : names) {
            var found = new DiagnosticCollector<JavaFileObject>();
            ((JavacTask) compiler.getTask(null, files, found, options, null, files.getJavaFileObjects(name))).analyze();
            for (var each : found.getDiagnostics()) {
                System.out.println(name + "\t" + each.getMessage(null).replace(name, "").replaceAll("\\s+", " "));
            }
        }
    }
}
