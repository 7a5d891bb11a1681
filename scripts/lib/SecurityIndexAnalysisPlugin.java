import java.util.Map;

import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.standard.StandardTokenizer;
import org.elasticsearch.index.analysis.TokenFilterFactory;
import org.elasticsearch.index.analysis.TokenizerFactory;
import org.elasticsearch.indices.analysis.AnalysisModule.AnalysisProvider;
import org.elasticsearch.plugins.AnalysisPlugin;
import org.elasticsearch.plugins.Plugin;

/**
 * Lets a server without the module analysis-common create its security index, which stores users and API keys. That
 * index names these components in the analyzer of its users' email addresses; authentication does not use them.
 */
public class SecurityIndexAnalysisPlugin extends Plugin implements AnalysisPlugin {
    @Override
    public Map<String, AnalysisProvider<TokenizerFactory>> getTokenizers() {
        return Map.of("uax_url_email",
            (index, environment, name, settings) -> TokenizerFactory.newFactory(name, StandardTokenizer::new));
    }

    @Override
    public Map<String, AnalysisProvider<TokenFilterFactory>> getTokenFilters() {
        AnalysisProvider<TokenFilterFactory> provider = (index, environment, name, settings) -> new NoopFilter(name);
        return Map.of("pattern_capture", provider, "unique", provider);
    }

    private record NoopFilter(String name) implements TokenFilterFactory {
        @Override
        public TokenStream create(TokenStream input) {
            return input;
        }
    }
}
