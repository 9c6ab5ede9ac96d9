import ai.vespa.rankingexpression.importer.lightgbm.LightGBMImporter;
import ciir.umass.edu.learning.DenseDataPoint;
import ciir.umass.edu.learning.RankerFactory;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.yahoo.searchlib.rankingexpression.evaluation.DoubleValue;
import com.yahoo.searchlib.rankingexpression.evaluation.MapContext;
import com.yahoo.searchlib.rankingexpression.evaluation.StringValue;
import java.nio.file.Files;
import java.nio.file.Path;

/** Usage: Score vespa|ranklib MODEL ROWS. Prints "score" and a number for each line of ROWS. */
public class Score {
    public static void main(String[] arguments) throws Exception {
        var rows = Files.readAllLines(Path.of(arguments[2]));
        if (arguments[0].equals("ranklib")) {
            var text = Files.readString(Path.of(arguments[1]));
            var ranker = new RankerFactory().loadRankerFromString(text);
            for (var row : rows) {
                System.out.println("score " + ranker.eval(new DenseDataPoint(row)));
            }
            return;
        }
        var model = new LightGBMImporter().importModel("model", arguments[1]);
        var expression = model.expressions().get("model");
        var json = new ObjectMapper();
        for (var row : rows) {
            var features = new MapContext(DoubleValue.NaN); // As for an attribute that is not set
            json.readTree(row).properties().forEach(field -> {
                var value = field.getValue();
                if (value.isTextual()) {
                    features.put(field.getKey(), new StringValue(value.textValue()));
                } else {
                    features.put(field.getKey(), value.doubleValue());
                }
            });
            System.out.println("score " + expression.evaluate(features).asDouble());
        }
    }
}
